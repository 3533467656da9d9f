#version 450
layout(binding = 0) uniform Scene { mat4 transform; vec4 colours[4]; };
layout(location = 0) in Surface { vec3 normal; vec2 place; } surface;
layout(location = 2) flat in uint index;
layout(location = 0) out vec4 pixel;
layout(location = 1) out uint chosen;
void main() {
  pixel = colours[index] * surface.normal.z + surface.place.x;
  chosen = index * 5;
}
