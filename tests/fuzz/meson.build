# With -Dfuzz these link libFuzzer. Otherwise tests/e2e/test_fuzz.py replays their seeds.
targets = {'op': [check]}
if get_option('service').allowed()
  targets += {
    'child': [daemon],
    'config': [daemon],
    'file': [formats],
    'graph': [graphfile],
    'model': [models],
    'request': [daemon],
  }
endif

foreach name, dependencies : targets
  executable('fuzz-' + name, name + '.c', get_option('fuzz') ? [] : 'replay.c',
    c_args: '-DPLUGIN_DIR="@0@"'.format(meson.project_build_root() / 'plugins/cpu'),
    link_args: get_option('fuzz') ? '-fsanitize=fuzzer' : [],
    export_dynamic: true,
    dependencies: dependencies,
  )
endforeach
