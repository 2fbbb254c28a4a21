// The C++ wrapper, between nodes of this process.
#include <collage.hpp>
#include <future>

#include "check.h"

using namespace std::chrono_literals;

template <class F> static collage_status statusOf(F f) {
	try {
		f();
	} catch (const collage::Error &e) {
		return e.status;
	}
	return COLLAGE_OK;
}

int main() {
	const collage::Node app({"name=app"}), tile({"join=" + app.describe().get<std::string>("Addr")});
	const float points[2][2] = {{1, 2}, {3, 4}};
	collage::Value first;
	first.set("Name", "left").set("Frame", 1).set("Zoom", 1.5f).set("On", true).setArray("Points", "[2]f32", points, 2);
	collage::Master master(app, "camera", std::move(first));
	collage::Replica replica(tile, "camera", COLLAGE_STANDBY | COLLAGE_TRACK_CHANGES);
	CHECK(replica.value.get<std::string>("Name") == "left" && replica.value.get<double>("Points.1.0") == 3 && replica.value.keys().size == 5);
	CHECK(statusOf([&] { replica.value.get<bool>("Zoom"); }) == COLLAGE_TYPE);
	CHECK(!replica.sync(COLLAGE_NEXT, 1ms) && master.sync(COLLAGE_NEXT, -1ms) == 0);

	auto swap = collage::Barrier::create(app, "swap", 2);
	const auto mapped = collage::Barrier::map(tile, "swap");
	collage::FrameLock frames(mapped, replica);
	CHECK(frames.next() && !frames.swap(1ms));
	auto shown = std::async(std::launch::async, [&] { return swap.show(master); });
	CHECK(frames.swap().value().show && shown.get().value().number == 1 && !frames.next(1ms));
	master.value.remove("On");
	CHECK(master.commit() == 2 && frames.next() && replica.changes().size == 1 && replica.changes().data->kind == COLLAGE_REMOVED);

	collage::Handler handler(app, "echo");
	auto served = std::async(std::launch::async, [&] {
		auto request = handler.next();
		request->reply(request->value);
		handler.next();
	});
	CHECK(tile.call("app", "echo", collage::Value().set("", UINT64_MAX)).get<uint64_t>() == UINT64_MAX);
	CHECK(statusOf([&] { tile.call("app", "echo", collage::Value()); }) == COLLAGE_REMOTE);
	served.get();

	collage::Election election(app, "wall", {"app"});
	collage::Master promoted = replica.promote(election.lead().value());
	CHECK(promoted.value.get<int64_t>("Frame") == 1);
	const collage_master replaced = master.handle();
	master = std::move(promoted);
	CHECK(collage_master_close(replaced) == COLLAGE_BAD_HANDLE);
	master.value.set("Frame", 2);
	CHECK(master.commit() > 2);
}
