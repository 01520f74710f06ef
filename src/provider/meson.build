provider = declare_dependency(
  link_with: static_library(
    'provider',
    files(
      'local/local.c',
      'native/doctor.c',
      'native/host.c',
      'native/machine.c',
      'native/native.c',
      'native/runtime.c',
      'native/spares.c',
      'native/trash.c',
      'native/uplink.c',
      'provider.c',
    ),
    dependencies: common,
  ),
  dependencies: [auth, config, net, store, template],
)
