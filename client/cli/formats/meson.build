formats_dependencies = [
  client, jansson, models, threads,
  dependency('libexif'), dependency('libjpeg'), dependency('libpng'), dependency('libzip'),
  dependency('sndfile'), cc.find_library('csv', has_headers: 'csv.h'),
]
formats = declare_dependency(
  link_with: static_library('tdformats',
    'audio.c', 'format.c', 'heading.c', 'image.c', 'jpeg.c', 'json.c', 'json_cursor.c',
    'json_file.c', 'json_lists.c', 'mapping.c', 'npy.c', 'npz.c', 'number.c', 'onnx.c',
    'parallel.c', 'plain_rows.c', 'png.c', 'raw.c', 'reader.c', 'reorder.c', 'rows.c',
    'safetensors.c', 'table.c', 'text.c', 'text_writers.c',
    dependencies: formats_dependencies,
  ),
  dependencies: formats_dependencies,
)
