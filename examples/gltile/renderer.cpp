#include "renderer.hpp"

#define GL_GLEXT_PROTOTYPES
#define GLFW_INCLUDE_GLCOREARB
#include <GLFW/glfw3.h>

namespace {

// The camera and the lights are those of examples/internal/raster, so that both kinds of tile make one picture.
constexpr const char *common = R"(#version 330 core
uniform vec4 part;
uniform vec2 wall, camera;
)";

constexpr const char *backdropVertex = R"(
void main() { gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0.999, 1); })";

constexpr const char *backdropFragment = R"(
out vec4 colour;
void main() {
	vec2 d = floor(part.xy + vec2(gl_FragCoord.x / 2, part.w - gl_FragCoord.y / 2)) / wall - vec2(0.5, 0.45);
	float glow = 1 / (1 + 7 * d.x * d.x + 4 * d.y * d.y);
	colour = vec4(floor(vec3(6, 9, 16) + vec3(34, 46, 66) * glow) / 255, 1);
})";

constexpr const char *modelVertex = R"(
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
out vec2 slope;
void main() {
	vec2 s = sin(camera), c = cos(camera);
	mat3 turn = mat3(c.x, s.y * s.x, -c.y * s.x, 0, c.y, s.y, s.x, -s.y * c.x, c.y * c.x);
	vec3 p = turn * position;
	float depth = 4 - p.z;
	vec2 pixel = wall / 2 + vec2(p.x, -p.y) / depth * 1.84 * min(wall.x, wall.y);
	gl_Position = vec4(((pixel - part.xy) / part.zw * 2 - 1) * vec2(1, -1) * depth, 2 * depth - 8, depth);
	slope = (turn * normal).xy;
})";

constexpr const char *modelFragment = R"(
in vec2 slope;
out vec4 colour;
void main() {
	vec2 xy = gl_FrontFacing ? slope : -slope;
	vec3 n = normalize(vec3(xy, sqrt(max(0, 1 - dot(xy, xy)))));
	vec3 key = normalize(vec3(-0.5, 0.65, 0.6)), rim = normalize(vec3(0.85, -0.35, -0.1));
	float shine = max(0, dot(n, normalize(key + vec3(0, 0, 1))));
	vec3 light = vec3(0.92, 0.36, 0.11) * (0.02 + 0.09 * n.z + 0.8 * pow(max(0, dot(n, key)), 1.5))
		+ vec3(1, 0.92, 0.8) * (0.5 * pow(shine, 70) + 0.06 * pow(shine, 10))
		+ vec3(0.12, 0.42, 0.85) * 0.55 * pow(max(0, dot(n, rim)), 4);
	colour = vec4(pow(min(light, 1), vec3(1 / 2.2)), 1);
})";

GLuint link(const char *vertex, const char *fragment) {
	const GLuint program = glCreateProgram();
	for (const auto &[stage, source] : {std::pair<GLenum, const char *>(GL_VERTEX_SHADER, vertex), {GL_FRAGMENT_SHADER, fragment}}) {
		const GLuint shader = glCreateShader(stage);
		const char *sources[] = {common, source};
		glShaderSource(shader, 2, sources, nullptr);
		glCompileShader(shader);
		glAttachShader(program, shader);
	}
	glLinkProgram(program);
	GLint linked = 0;
	glGetProgramiv(program, GL_LINK_STATUS, &linked);
	if (!linked) {
		char log[1024] = "";
		glGetProgramInfoLog(program, sizeof log, nullptr, log);
		throw std::runtime_error(std::string("the shaders do not link: ") + log);
	}
	return program;
}

GLFWwindow *openWindow(const std::string &title, const Part &part) {
	GLFWwindow *window = nullptr;
	if (glfwInit()) {
		glfwWindowHint(GLFW_CONTEXT_VERSION_MAJOR, 3);
		glfwWindowHint(GLFW_CONTEXT_VERSION_MINOR, 3);
		glfwWindowHint(GLFW_OPENGL_PROFILE, GLFW_OPENGL_CORE_PROFILE);
		glfwWindowHint(GLFW_RESIZABLE, GLFW_FALSE);
		window = glfwCreateWindow(part.width, part.height, title.c_str(), nullptr, nullptr);
	}
	if (!window) {
		const char *cause = nullptr;
		glfwGetError(&cause);
		throw std::runtime_error(std::string("no window: ") + (cause ? cause : "GLFW gives no cause"));
	}
	glfwSetWindowPos(window, part.x, part.y);
	return window;
}

void bindAttribute(GLuint location, const collage_array &vertices, const char *name) {
	const collage_field field = collage::field(vertices, name);
	if (std::string_view(field.type) != "f32" || field.count != 3)
		throw std::runtime_error(std::string("a vertex's ") + name + " is not three floats");
	glVertexAttribPointer(location, 3, GL_FLOAT, GL_FALSE, static_cast<GLsizei>(vertices.stride), reinterpret_cast<void *>(field.offset));
	glEnableVertexAttribArray(location);
}

} // namespace

Renderer::Renderer(const std::string &title, const Part &first)
    : window(openWindow(title, first), [](GLFWwindow *) { glfwTerminate(); }), part(first) {
	glfwMakeContextCurrent(window.get());
	backdrop = link(backdropVertex, backdropFragment);
	model = link(modelVertex, modelFragment);
	GLuint arrays = 0;
	glGenVertexArrays(1, &arrays);
	glBindVertexArray(arrays);
	glGenBuffers(2, buffers);
	glBindBuffer(GL_ARRAY_BUFFER, buffers[0]);
	glBindBuffer(GL_ELEMENT_ARRAY_BUFFER, buffers[1]);
	glEnable(GL_DEPTH_TEST);
	glGenFramebuffers(1, &samples);
	glGenRenderbuffers(2, attachments);
	sizeSamples();
}

// Each pixel has 2 by 2 samples, as the software tile's do.
void Renderer::sizeSamples() {
	const GLenum formats[] = {GL_RGBA8, GL_DEPTH_COMPONENT24}, places[] = {GL_COLOR_ATTACHMENT0, GL_DEPTH_ATTACHMENT};
	glBindFramebuffer(GL_FRAMEBUFFER, samples);
	for (int i = 0; i < 2; i++) {
		glBindRenderbuffer(GL_RENDERBUFFER, attachments[i]);
		glRenderbufferStorage(GL_RENDERBUFFER, formats[i], 2 * part.width, 2 * part.height);
		glFramebufferRenderbuffer(GL_FRAMEBUFFER, places[i], GL_RENDERBUFFER, attachments[i]);
	}
	if (glCheckFramebufferStatus(GL_FRAMEBUFFER) != GL_FRAMEBUFFER_COMPLETE)
		throw std::runtime_error("the tile is too large for this GPU");
}

void Renderer::upload(const collage::Value &mesh) {
	const auto vertices = mesh.get<collage_array>("Vertices"), triangles = mesh.get<collage_array>("Triangles");
	if (std::string_view(triangles.layout) != "[3]u32")
		throw std::runtime_error(std::string("a triangle is ") + triangles.layout + ", and not [3]u32");
	glBufferData(GL_ARRAY_BUFFER, static_cast<GLsizeiptr>(vertices.count * vertices.stride), vertices.data, GL_STATIC_DRAW);
	glBufferData(GL_ELEMENT_ARRAY_BUFFER, static_cast<GLsizeiptr>(triangles.count * triangles.stride), triangles.data, GL_STATIC_DRAW);
	bindAttribute(0, vertices, "Position");
	bindAttribute(1, vertices, "Normal");
	indexes = static_cast<int>(3 * triangles.count);
}

void Renderer::draw(const Part &next, double yaw, double pitch) {
	if (const Part last = std::exchange(part, next); last.width != part.width || last.height != part.height) {
		glfwSetWindowSize(window.get(), part.width, part.height);
		sizeSamples();
	}
	const auto use = [&](GLuint program) {
		const auto f = [](auto number) { return static_cast<GLfloat>(number); };
		glUseProgram(program);
		glUniform4f(glGetUniformLocation(program, "part"), f(part.x), f(part.y), f(part.width), f(part.height));
		glUniform2f(glGetUniformLocation(program, "wall"), f(part.wallWidth), f(part.wallHeight));
		glUniform2f(glGetUniformLocation(program, "camera"), f(yaw), f(pitch));
	};
	glBindFramebuffer(GL_FRAMEBUFFER, samples);
	glViewport(0, 0, 2 * part.width, 2 * part.height);
	glClear(GL_DEPTH_BUFFER_BIT);
	use(backdrop);
	glDrawArrays(GL_TRIANGLES, 0, 3);
	use(model);
	glDrawElements(GL_TRIANGLES, indexes, GL_UNSIGNED_INT, nullptr);
	glBindFramebuffer(GL_DRAW_FRAMEBUFFER, 0);
	glBlitFramebuffer(0, 0, 2 * part.width, 2 * part.height, 0, 0, part.width, part.height, GL_COLOR_BUFFER_BIT, GL_LINEAR);
	glBindFramebuffer(GL_FRAMEBUFFER, 0);
	glFinish();
}

std::vector<uint8_t> Renderer::pixels() const {
	const std::ptrdiff_t row = 4 * std::ptrdiff_t{part.width};
	std::vector<uint8_t> all(static_cast<size_t>(row * part.height));
	glReadPixels(0, 0, part.width, part.height, GL_RGBA, GL_UNSIGNED_BYTE, all.data());
	for (int y = 0; y < part.height / 2; y++)
		std::swap_ranges(all.begin() + y * row, all.begin() + (y + 1) * row, all.end() - (y + 1) * row);
	return all;
}

void Renderer::swapBuffers() { glfwSwapBuffers(window.get()); }

bool Renderer::handleEvents() {
	glfwPollEvents();
	return !glfwWindowShouldClose(window.get());
}
