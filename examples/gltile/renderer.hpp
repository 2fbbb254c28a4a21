// A window that draws one part of the wall with OpenGL 3.3.
#pragma once

#include <collage.hpp>
#include <memory>

struct GLFWwindow;

// A tile's pixels within the wall's, from the top left.
struct Part {
	int x, y, width, height, wallWidth, wallHeight;
};

class Renderer {
public:
	Renderer(const std::string &title, const Part &first);

	// Copies the wall's mesh from the library's memory to the GPU's.
	void upload(const collage::Value &mesh);

	// Returns once the back buffer is complete, so that a swap is all that is left to do.
	void draw(const Part &next, double yaw, double pitch);

	// The back buffer as RGBA, from the top.
	std::vector<uint8_t> pixels() const;

	void swapBuffers();

	// Reports false once the window is to close.
	bool handleEvents();

private:
	void sizeSamples();

	std::unique_ptr<GLFWwindow, void (*)(GLFWwindow *)> window;
	Part part;
	unsigned backdrop = 0, model = 0, samples = 0, attachments[2] = {}, buffers[2] = {};
	int indexes = 0;
};
