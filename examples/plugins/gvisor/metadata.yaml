name: gvisor
desc: Sandboxes on gVisor's own kernel, with no network
version: 0.1.0
author: Hutch
