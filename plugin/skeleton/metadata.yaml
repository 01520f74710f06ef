name: skeleton
desc: Sandboxes that are folders on this machine
version: 0.1.0
author: you
