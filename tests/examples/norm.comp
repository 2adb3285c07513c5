#version 450
// RMS normalization of each row.
layout(local_size_x = 64) in;
layout(constant_id = 0) const int WIDTH = 128;
layout(binding = 0) buffer Rows { float values[]; };
layout(push_constant) uniform Settings { mat4 mix; float epsilon; } settings;

float square(float x) { return x * x; }

void main() {
    uint start = gl_GlobalInvocationID.x * WIDTH;
    float sum = 0.0;
    for (int i = 0; i < WIDTH; i++) sum += square(values[start + i]);
    float scale = inversesqrt(sum / WIDTH + settings.epsilon);
    for (int i = 0; i < WIDTH; i++) values[start + i] *= (settings.mix * vec4(scale)).x;
}
