# What hutchd needs to direct hutch-net.
net = declare_dependency(
  link_with: static_library('net', files('address.c', 'control.c', 'policy.c'), dependencies: common),
  dependencies: base,
)

slirp = dependency('slirp', version: '>= 4.7', include_type: 'system')
net_link = declare_dependency(
  link_with: static_library(
    'net-link',
    files(
      'confine.c',
      'connections.c',
      'datagrams.c',
      'dns.c',
      'filter.c',
      'forwarder.c',
      'link.c',
      'loop.c',
      'nameserver.c',
      'packet.c',
      'routes.c',
      'tap.c',
    ),
    dependencies: [common, seccomp, slirp],
  ),
  dependencies: net,
)

hutch_net = executable('hutch-net', 'main.c', dependencies: [net_link, glib, jansson], install: true)

unit_tests += {
  'net-confine': [net_link],
  'net-dns': [net_link],
  'net-filter': [net_link],
  'net-link': [net_link],
  'net-policy': [net],
}
