// A tile of examples/wall in C++, with OpenGL in a window.
//
//	go run ./examples/wall -role app -layout 1x1 -frames 0 -co-listen 127.0.0.1:4242
//	gltile 0 join=127.0.0.1:4242
//
// The first argument is the tile's number, and the others are the node's settings.
#include <charconv>
#include <collage.hpp>
#include <iostream>

#include "renderer.hpp"

using namespace std::chrono_literals;

namespace {

// How long a wait may keep the window from its events.
constexpr collage::Timeout patience = 100ms;

Part partOf(const collage::Value &frame, int tile) {
	const auto number = [&](const char *path) { return static_cast<int>(frame.get<int64_t>(path)); };
	const int columns = number("Layout.Grid.X"), rows = number("Layout.Grid.Y");
	const int width = number("Layout.Tile.X"), height = number("Layout.Tile.Y");
	if (tile >= columns * rows)
		throw std::runtime_error("this wall has tiles 0 to " + std::to_string(columns * rows - 1));
	return {tile % columns * width, tile / columns * height, width, height, columns * width, rows * height};
}

int64_t nanoseconds() { return std::chrono::system_clock::now().time_since_epoch() / std::chrono::nanoseconds(1); }

// Tells the application of a round, for its figures and its page.
void report(const collage::Node &node, int tile, const collage::Value &frame, const collage_round &round, int64_t drawn,
            const std::vector<uint8_t> &pixels) {
	collage::Value message;
	message.set("Tile", tile).set("Round", round.number).set("Frame", frame.get<uint64_t>("Number"));
	message.set("Entered", drawn - round.time).set("Left", nanoseconds() - round.time);
	message.setArray("Pixels", "u8", pixels.data(), pixels.size());
	try {
		node.send(frame.get<collage_id>("App").text, "wall.report", message, patience);
	} catch (const collage::Error &) { // that application has gone, and another may follow
	}
}

// A standby goes on with the same model, and a restarted application has its own.
void loadModel(const collage::Node &node, const collage::Value &frame, Renderer &renderer, std::string &loaded) {
	const std::string model = std::string("#") + frame.get<collage_id>("Mesh.ID").text;
	if (model == loaded)
		return;
	try {
		renderer.upload(node.fetch(model, 60s));
		loaded = model;
	} catch (const collage::Error &e) {
		std::cerr << e.what() << "; trying again with the next frame\n";
	}
}

void show(const collage::Node &node, int tile) {
	collage::Replica replica(node, "frame", COLLAGE_FOLLOW);
	const collage::Value &frame = replica.value;
	Renderer renderer("tile " + std::to_string(tile), partOf(frame, tile));
	std::string loaded;

	const auto barrier = collage::Barrier::map(node, "swap", COLLAGE_FOLLOW);
	collage::FrameLock frames(barrier, replica);
	while (renderer.handleEvents()) {
		if (!frames.next(patience))
			continue;
		if (frame.get<bool>("Done"))
			return;
		loadModel(node, frame, renderer, loaded);
		renderer.draw(partOf(frame, tile), frame.get<double>("Camera.Yaw"), frame.get<double>("Camera.Pitch"));
		const auto pixels = frame.get<bool>("Capture") ? renderer.pixels() : std::vector<uint8_t>();
		const int64_t drawn = nanoseconds();

		auto swap = frames.swap(patience);
		while (!swap && renderer.handleEvents())
			swap = frames.swap(patience);
		if (swap && swap->show) {
			renderer.swapBuffers();
			if (swap->round.number > 0)
				report(node, tile, frame, swap->round, drawn, pixels);
		}
	}
}

} // namespace

int main(int argc, char **argv) {
	int tile = -1;
	const std::string_view number = argc > 1 ? argv[1] : "";
	if (std::from_chars(number.begin(), number.end(), tile).ptr != number.end() || tile < 0) {
		std::cerr << "usage: gltile TILE [SETTING...], as in: gltile 0 join=head:4242\n";
		return 2;
	}
	try {
		std::vector<std::string> settings{"name=tile-" + std::to_string(tile)};
		settings.insert(settings.end(), argv + 2, argv + argc);
		show(collage::Node(settings), tile);
	} catch (const std::exception &e) {
		std::cerr << "gltile: " << e.what() << '\n';
		return 1;
	}
}
