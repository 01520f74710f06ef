"""Makes a copy of Monado's OpenXR library that xrizer can use with Mesa's software Vulkan.

xrizer takes XR_KHR_vulkan_enable, by which Monado tells a program the extensions to ask of its
device. Two of those it can do without, and in software there are none such.
"""

import json
import sysconfig
from pathlib import Path

LACKING = b" VK_KHR_external_semaphore_fd VK_KHR_external_fence_fd\0"
FOLDER = Path("/opt/monado-software")

original = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), "libopenxr_monado.so")
library = FOLDER / original.name
manifest = {"file_format_version": "1.0.0", "runtime": {"library_path": str(library)}}

FOLDER.mkdir()
library.write_bytes(original.read_bytes().replace(LACKING, bytes(len(LACKING))))
(FOLDER / "runtime.json").write_text(json.dumps(manifest))
