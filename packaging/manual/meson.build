generate = [find_program('python3'), '-B', files('generate.py')]
modules = files('completion.py', 'helptext.py', 'pages.py')
paths = ['--path', 'CONFIG', config_file, '--path', 'MODELS', model_dir,
         '--path', 'PLUGINS', prefix / plugin_dir]
has_scdoc = find_program('scdoc', required: false).found()

foreach entry : [[tensord, '8'], [tensorctl, '1'], [tensord_check, '1']]
  program = entry[0]
  name = program.name()
  foreach shell, file : {
    'bash': ['bash-completion/completions', name],
    'fish': ['fish/vendor_completions.d', name + '.fish'],
    'zsh': ['zsh/site-functions', '_' + name],
  }
    custom_target(shell + '-' + name,
      output: file[1],
      command: [generate, shell, program],
      depend_files: modules,
      capture: true,
      install: true,
      install_dir: get_option('datadir') / file[0],
    )
  endforeach

  page = name + '.' + entry[1]
  if has_scdoc
    custom_target(page,
      input: page + '.scd',
      output: page,
      command: [generate, 'manual', program, '--template', '@INPUT@', paths],
      depend_files: modules,
      capture: true,
      install: true,
      install_dir: get_option('mandir') / 'man' + entry[1],
    )
  endif
endforeach

sample_config = custom_target('tensord.conf',
  input: 'tensord.conf.in',
  output: 'tensord.conf',
  command: [generate, 'config', tensord, '--template', '@INPUT@', paths],
  depend_files: modules,
  capture: true,
  build_by_default: true,
)
# Installing again must not overwrite an operator's settings.
meson.add_install_script('sh', '-c', '[ -e "$DESTDIR$2" ] || install -Dm644 "$1" "$DESTDIR$2"', 'sh',
  sample_config.full_path(), config_file,
)
