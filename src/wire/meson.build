wire_sources = files('buffer.c', 'channel.c', 'fd.c', 'wait.c')
wire = declare_dependency(
  link_with: static_library('wire', wire_sources, include_directories: sources),
  include_directories: sources,
)
