#version 450
layout(binding = 0) uniform Scene { mat4 transform; };
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in uint material;
layout(location = 0) out Surface { vec3 normal; vec2 place; } surface;
layout(location = 2) flat out uint index;
void main() {
  gl_Position = transform * vec4(position, 1);
  surface.normal = normal * 2;
  surface.place = position.xy;
  index = material * 3 % 4;
}
