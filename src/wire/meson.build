wire_sources = files(
  'buffer.c',
  'channel.c',
  'fd.c',
  'protocol.c',
  'record.c',
  'relay.c',
  'stream.c',
  'wait.c',
  'websocket.c',
)
wire = declare_dependency(
  link_with: static_library('wire', wire_sources, include_directories: sources, c_args: coverage),
  compile_args: coverage,
  include_directories: sources,
)
