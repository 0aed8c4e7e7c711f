paths = {'tensord': prefix / get_option('bindir') / 'tensord', 'config': config_file}

# systemd reads lib, whatever libdir is.
configure_file(input: 'tensord.service.in', output: 'tensord.service', configuration: paths,
  install_dir: 'lib/systemd/system',
)
install_data('tensord.socket', install_dir: 'lib/systemd/system')
install_data('sysusers.conf', rename: 'tensord.conf', install_dir: 'lib/sysusers.d')

subdir('user')
