image_libraries = [
  dependency('libarchive', version: '>= 3.6'),
  dependency('libcurl', version: '>= 7.87'),
  dependency('libzstd'),
  dependency('nettle'),
  dependency('zlib'),
]
image = declare_dependency(
  link_with: static_library(
    'image',
    files(
      'authenticator.c',
      'blob.c',
      'bundle.c',
      'catalog.c',
      'configuration.c',
      'credential-helper.c',
      'credentials.c',
      'decompress.c',
      'digest.c',
      'download.c',
      'exchange.c',
      'image.c',
      'manifest.c',
      'packaging.c',
      'reference.c',
      'repository.c',
      'url.c',
    ),
    dependencies: [common, image_libraries],
  ),
  dependencies: [base, tar, image_libraries],
)
unit_tests += {
  'image-credentials': [image],
  'image-local': [image],
  'image-reference': [image],
  'image-wait': [image],
}
