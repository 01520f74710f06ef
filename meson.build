project(
  'hutch',
  ['c', 'cpp'],
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: [
    'buildtype=debugoptimized',
    'c_std=gnu17',
    'cpp_std=c++17',
    'warning_level=2',
    'b_pie=true',
  ],
)

cc = meson.get_compiler('c')
sanitized = get_option('b_sanitize') != 'none'

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DHUTCH_VERSION="@0@"'.format(meson.project_version()),
  '-fstack-protector-strong',
  '-ffunction-sections',
  '-Wshadow',
  '-Wformat=2',
  '-Wvla',
  '-Wno-missing-field-initializers',
  language: ['c', 'cpp'],
)
add_project_arguments('-Wmissing-prototypes', language: 'c')
if get_option('optimization') != '0' and not sanitized
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: ['c', 'cpp'])
endif
add_project_link_arguments('-Wl,-z,relro,-z,now,--gc-sections', language: ['c', 'cpp'])

sources = include_directories('src')
glib = dependency('glib-2.0', version: '>= 2.72', include_type: 'system')
jansson = dependency('jansson', version: '>= 2.13')
seccomp = dependency('libseccomp', version: '>= 2.5')

# What guides libFuzzer. It is not for the static programs, which have no runtime for it.
coverage = get_option('fuzz') ? ['-fsanitize=fuzzer-no-link'] : []

# What a module's library is compiled with. Each program chooses how it links these.
common = declare_dependency(
  compile_args: coverage,
  include_directories: sources,
  dependencies: [
    glib.partial_dependency(compile_args: true, includes: true),
    jansson.partial_dependency(compile_args: true, includes: true),
  ],
)

# For a program whose start is paid on every command: each shared library costs it about 0.3 ms.
quick_start = [
  dependency('glib-2.0', static: true, include_type: 'system'),
  dependency('jansson', static: true),
]

# For the programs that run in a sandbox. The sanitizers' runtimes cannot be linked statically, and
# undefined behaviour traps instead.
static_c_args = ['-fPIE'] + (sanitized ? ['-fsanitize=undefined', '-fsanitize-undefined-trap-on-error'] : [])

# Each module adds the name of its test in tests/unit, and what that links.
unit_tests = {}

# A folder includes only the folders above it.
subdir('src/wire')
subdir('src/tree')
subdir('src/tar')
subdir('src/guest')
subdir('src/base')
subdir('src/net')
subdir('src/config')
subdir('src/auth')
subdir('src/http')
subdir('src/plugin')
subdir('src/engine')
subdir('src/launcher')
subdir('src/store')
subdir('src/access')
subdir('src/image')
subdir('src/template')
subdir('src/provider')
subdir('src/provider/proxy')
subdir('src/provider/remote')
subdir('src/provider/plugin')
subdir('src/sandbox')
subdir('src/control')
subdir('src/prepare')
subdir('src/session')
subdir('src/tool')
subdir('src/api')
subdir('src/daemon')
subdir('src/runner')
subdir('src/cli')

# A wheel's data folder is the prefix itself.
share = get_option('python') ? get_option('datadir') / 'share' : get_option('datadir')
data = share / 'hutch'
subdir('completions')
subdir('man')
install_subdir('templates', install_dir: data)
install_subdir('apparmor', install_dir: data)
install_subdir('systemd', install_dir: data)
subdir('web')
install_data('src/tool/kernel.py', 'src/tool/shell.sh', install_dir: data / 'tools')
install_subdir('plugin', install_dir: data)

# Plugins in Python run on this copy of the SDK, whichever Python that is.
install_subdir('python', install_dir: data, exclude_directories: ['hutch/__pycache__', 'hutch/cluster/__pycache__', 'hutch/plugin/__pycache__'])

if get_option('python')
  python = import('python').find_installation(pure: false)
  install_subdir('python/hutch', install_dir: python.get_install_dir(), exclude_directories: '__pycache__')
endif

if get_option('tests')
  subdir('tests/fuzz')
  subdir('tests/unit')
endif
