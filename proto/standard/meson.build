protoc = find_program('protoc-c')
standard_messages = []
foreach name : ['health', 'outline', 'reflection']
  standard_messages += custom_target(name + '-messages',
    input: name + '.proto',
    output: [name + '.pb-c.c', name + '.pb-c.h'],
    command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
  )
endforeach

# The older reflection service differs in its package alone.
older_reflection = custom_target('older-reflection',
  input: 'reflection.proto',
  output: 'reflection_v1alpha.proto',
  command: ['sed', '/^package/s/v1/v1alpha/', '@INPUT@'],
  capture: true,
)

# What reflection serves, as the bytes of a C array. No file may import another.
descriptor_set = custom_target('descriptor-set',
  input: [
    '../tensord/v1/tensord.proto', '../inference/inference.proto',
    'health.proto', 'reflection.proto', older_reflection,
  ],
  output: 'descriptors.pb',
  command: [
    'sh', '-c', 'for file; do "$0" -I "${file%/*}" -o /dev/stdout "$file" || exit; done',
    protoc, '@INPUT@',
  ],
  capture: true,
)
standard_messages += custom_target('descriptor-bytes',
  input: descriptor_set,
  output: 'descriptors.h',
  command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g"', '@INPUT@'],
  capture: true,
)
