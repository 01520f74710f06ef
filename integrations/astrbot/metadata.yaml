name: astrbot_sandbox_hutch
display_name: Hutch sandboxes
desc: Runs the agent's shell, Python, files and desktop in Hutch's sandboxes.
author: Hutch
version: 0.1.0
