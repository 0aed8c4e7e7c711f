prefix = get_option('prefix')
config_file = prefix / get_option('sysconfdir') / 'tensord/tensord.conf'
model_dir = prefix / get_option('localstatedir') / 'lib/tensord/models'
install_emptydir(model_dir)
install_emptydir(plugin_dir / 'isolated')

import('pkgconfig').generate(
  name: 'tensord-plugin',
  description: 'Headers and folders for a backend plugin of the tensord inference daemon',
  variables: [
    'plugindir=${prefix}' / plugin_dir,
    'isolatedplugindir=${plugindir}/isolated',
  ],
)

subdir('systemd')
# These are made from what the programs print.
if not meson.is_cross_build()
  subdir('manual')
endif
