tensord_messages = custom_target('tensord-messages',
  input: 'tensord.proto',
  output: ['tensord.pb-c.c', 'tensord.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
)
install_data('tensord.proto', install_dir: get_option('datadir') / 'tensord/proto/tensord/v1')
