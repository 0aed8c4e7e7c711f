configure_file(input: 'tensord.service.in', output: 'tensord.service', configuration: paths,
  install_dir: 'lib/systemd/user',
)
install_data('tensord.socket', install_dir: 'lib/systemd/user')
