// Collage for C++17. Each class owns a handle of collage.h, whose rules hold here too, and closes it at its end.
//
// An error is thrown as collage::Error. The waits of a frame loop return nothing after a timeout, and don't throw it.
#ifndef COLLAGE_HPP
#define COLLAGE_HPP

#include <algorithm>
#include <chrono>
#include <climits>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "collage.h"

namespace collage {

class Error : public std::runtime_error {
public:
	explicit Error(collage_status code) : std::runtime_error(collage_message()), status(code) {}
	collage_status status;
};

// Throws unless a call of collage.h has succeeded.
inline void check(collage_status status) {
	if (status != COLLAGE_OK)
		throw Error(status);
}

using Timeout = std::chrono::milliseconds;
inline constexpr Timeout forever = Timeout::max();

// Elements that the library owns.
template <class T> struct Span {
	const T *data = nullptr;
	size_t size = 0;
	const T *begin() const { return data; }
	const T *end() const { return data + size; }
};

namespace detail {

inline int milliseconds(Timeout t) {
	return t.count() > INT_MAX ? COLLAGE_FOREVER : static_cast<int>(std::max(t, Timeout::zero()).count());
}

inline bool inTime(collage_status status) {
	if (status != COLLAGE_TIMEOUT)
		check(status);
	return status == COLLAGE_OK;
}

template <class T> std::optional<T> inTime(collage_status status, const T &result) {
	return inTime(status) ? std::optional<T>(result) : std::nullopt;
}

inline std::vector<const char *> texts(const std::vector<std::string> &strings) {
	std::vector<const char *> list(strings.size() + 1);
	std::transform(strings.begin(), strings.end(), list.begin(), [](const std::string &s) { return s.c_str(); });
	return list;
}

template <class H, collage_status (*Close)(H)> class Owner {
public:
	Owner() = default;
	explicit Owner(H owned) : h(owned) {}
	Owner(Owner &&other) noexcept : h(std::exchange(other.h, H{})) {}
	Owner &operator=(Owner &&other) noexcept {
		Owner taken(std::move(other));
		std::swap(h, taken.h);
		return *this;
	}
	~Owner() {
		if (h.id != 0)
			Close(h);
	}

	// For the functions of collage.h.
	H handle() const { return h; }

protected:
	H h{};
};

inline collage_status abandon(collage_request request) {
	return collage_request_fail(request, "the handler has ended without a reply");
}

} // namespace detail

// A path or a name, from a literal or a std::string, for the time of one call.
class Text {
public:
	Text(const char *s) : text(s) {}
	Text(const std::string &s) : text(s.c_str()) {}
	operator const char *() const { return text; }

private:
	const char *text;
};

inline collage_field field(const collage_array &array, Text path) {
	collage_field found{};
	check(collage_layout_field(array.layout, path, &found));
	return found;
}

class Value : public detail::Owner<collage_value, collage_value_close> {
public:
	Value() { check(collage_value_new(&h)); }

	// T is bool, int64_t, uint64_t, double, std::string, collage_id, collage_array or collage_info.
	template <class T> T get(Text path = "") const {
		T result{};
		check(read(path, &result));
		return result;
	}

	Span<collage_key> keys(Text path = "") const {
		Span<collage_key> all;
		check(collage_get_keys(h, path, &all.data, &all.size));
		return all;
	}

	// T is a bool, a number, a string or another Value.
	template <class T> Value &set(Text path, const T &to) {
		if constexpr (std::is_same_v<T, bool>) {
			check(collage_set_bool(h, path, to));
		} else if constexpr (std::is_floating_point_v<T>) {
			check(collage_set_float(h, path, static_cast<double>(to)));
		} else if constexpr (std::is_unsigned_v<T>) {
			check(collage_set_uint(h, path, to));
		} else if constexpr (std::is_integral_v<T>) {
			check(collage_set_int(h, path, to));
		} else if constexpr (std::is_same_v<T, Value>) {
			check(collage_copy(h, path, to.h, ""));
		} else {
			const std::string_view text(to);
			check(collage_set_string(h, path, text.data(), text.size()));
		}
		return *this;
	}

	template <class T> Value &setArray(Text path, Text layout, const T *elements, size_t count) {
		static_assert(std::is_trivially_copyable_v<T>);
		const collage_array array{const_cast<T *>(elements), count, sizeof(T), layout};
		check(collage_set_array(h, path, &array));
		return *this;
	}

	void setLength(Text path, size_t length) { check(collage_set_length(h, path, length)); }
	void remove(Text path) { check(collage_remove(h, path)); }

private:
	collage_status read(Text path, bool *to) const { return collage_get_bool(h, path, to); }
	collage_status read(Text path, int64_t *to) const { return collage_get_int(h, path, to); }
	collage_status read(Text path, uint64_t *to) const { return collage_get_uint(h, path, to); }
	collage_status read(Text path, double *to) const { return collage_get_float(h, path, to); }
	collage_status read(Text path, collage_id *to) const { return collage_get_id(h, path, to); }
	collage_status read(Text path, collage_array *to) const { return collage_get_array(h, path, to); }
	collage_status read(Text path, collage_info *to) const { return collage_get_info(h, path, to); }
	collage_status read(Text path, std::string *to) const {
		Span<char> text;
		const collage_status status = collage_get_string(h, path, &text.data, &text.size);
		to->assign(text.begin(), text.end());
		return status;
	}
};

class Node : public detail::Owner<collage_node, collage_node_close> {
public:
	explicit Node(const std::vector<std::string> &settings = {}, Timeout timeout = forever) {
		check(collage_node_start(detail::texts(settings).data(), detail::milliseconds(timeout), &h));
	}

	Value describe() const {
		Value description;
		check(collage_node_describe(h, description.handle()));
		return description;
	}

	Value fetch(Text reference, Timeout timeout = forever) const {
		Value value;
		check(collage_fetch(h, reference, value.handle(), detail::milliseconds(timeout), nullptr));
		return value;
	}

	Value call(Text peer, Text command, const Value &request, Timeout timeout = forever) const {
		Value result;
		check(collage_call(h, peer, command, request.handle(), result.handle(), detail::milliseconds(timeout)));
		return result;
	}

	void send(Text peer, Text command, const Value &request, Timeout timeout = forever) const {
		check(collage_send(h, peer, command, request.handle(), detail::milliseconds(timeout)));
	}
};

class Master : public detail::Owner<collage_master, collage_master_close> {
public:
	Master(const Node &node, Text name, Value first, const collage_master_options &options = {}) : value(std::move(first)) {
		check(collage_register(node.handle(), name, value.handle(), &options, &h));
	}

	uint64_t commit(Timeout timeout = forever) {
		uint64_t version = 0;
		check(collage_master_commit(h, detail::milliseconds(timeout), &version));
		return version;
	}

	// Returns how many offers it took.
	size_t sync(uint64_t version = COLLAGE_HEAD, Timeout timeout = forever) {
		size_t taken = 0;
		return detail::inTime(collage_master_sync(h, version, detail::milliseconds(timeout), &taken)) ? taken : 0;
	}

	Value value;

private:
	friend class Replica;
	Master(collage_master promoted, Value held) : Owner(promoted), value(std::move(held)) {}
};

class Replica : public detail::Owner<collage_replica, collage_replica_close> {
public:
	Replica(const Node &node, Text reference, unsigned flags = 0, Timeout timeout = forever) {
		check(collage_map(node.handle(), reference, value.handle(), flags, detail::milliseconds(timeout), &h));
	}

	std::optional<uint64_t> sync(uint64_t version = COLLAGE_NEXT, Timeout timeout = forever) {
		uint64_t reached = 0;
		return detail::inTime(collage_replica_sync(h, version, detail::milliseconds(timeout), &reached), reached);
	}

	Span<collage_change> changes() const {
		Span<collage_change> all;
		check(collage_replica_changes(h, &all.data, &all.size));
		return all;
	}

	collage_state state() const {
		collage_state now{};
		check(collage_replica_state(h, &now));
		return now;
	}

	void commit(Timeout timeout = forever) { check(collage_replica_commit(h, detail::milliseconds(timeout))); }

	// The value moves to the master.
	Master promote(uint64_t epoch, Timeout timeout = forever) {
		collage_master promoted{};
		check(collage_replica_promote(h, epoch, detail::milliseconds(timeout), &promoted));
		return Master(promoted, std::move(value));
	}

	Value value;
};

class Barrier : public detail::Owner<collage_barrier, collage_barrier_close> {
public:
	static Barrier create(const Node &node, Text name, int height, const collage_barrier_options &options = {}) {
		Barrier barrier;
		check(collage_barrier_new(node.handle(), name, height, &options, &barrier.h));
		return barrier;
	}

	static Barrier map(const Node &node, Text reference, unsigned flags = 0, Timeout timeout = forever) {
		Barrier barrier;
		check(collage_barrier_map(node.handle(), reference, flags, detail::milliseconds(timeout), &barrier.h));
		return barrier;
	}

	std::optional<collage_round> enter(Timeout timeout = forever) {
		collage_round round{};
		return detail::inTime(collage_barrier_enter(h, detail::milliseconds(timeout), &round), round);
	}

	std::optional<collage_round> show(const Master &frames, Timeout timeout = forever) {
		collage_round round{};
		return detail::inTime(collage_barrier_show(h, frames.handle(), detail::milliseconds(timeout), &round), round);
	}

	void setHeight(int height, Timeout timeout = forever) { check(collage_barrier_set_height(h, height, detail::milliseconds(timeout))); }
	std::optional<uint64_t> sync(uint64_t version = COLLAGE_NEXT, Timeout timeout = forever) {
		uint64_t reached = 0;
		return detail::inTime(collage_barrier_sync(h, version, detail::milliseconds(timeout), &reached), reached);
	}
	void promote(uint64_t epoch, Timeout timeout = forever) { check(collage_barrier_promote(h, epoch, detail::milliseconds(timeout))); }
};

class FrameLock : public detail::Owner<collage_frame_lock, collage_frame_lock_close> {
public:
	struct Swap {
		bool show;
		collage_round round;
	};

	FrameLock(const Barrier &barrier, const Replica &frames) { check(collage_frame_lock_new(barrier.handle(), frames.handle(), &h)); }

	bool next(Timeout timeout = forever) { return detail::inTime(collage_frame_lock_next(h, detail::milliseconds(timeout))); }

	std::optional<Swap> swap(Timeout timeout = forever) {
		Swap result{};
		return detail::inTime(collage_frame_lock_swap(h, detail::milliseconds(timeout), &result.show, &result.round), result);
	}
};

class Election : public detail::Owner<collage_election, collage_election_close> {
public:
	Election(const Node &node, Text name, const std::vector<std::string> &voters) {
		check(collage_election_join(node.handle(), name, detail::texts(voters).data(), &h));
	}

	// Returns the epoch.
	std::optional<uint64_t> lead(Timeout timeout = forever) {
		uint64_t epoch = 0;
		return detail::inTime(collage_election_lead(h, detail::milliseconds(timeout), &epoch), epoch);
	}

	void resign(Timeout timeout = forever) { check(collage_election_resign(h, detail::milliseconds(timeout))); }
};

// One that ends without a reply fails.
class Request : public detail::Owner<collage_request, detail::abandon> {
public:
	void reply(const Value &result) { answered(collage_request_reply(h, result.handle())); }
	void reply() { answered(collage_request_reply(h, collage_value{})); }
	void fail(Text message) { answered(collage_request_fail(h, message)); }

	Value value;
	collage_id from{};

private:
	friend class Handler;
	void answered(collage_status status) {
		check(status);
		h = {};
	}
};

class Handler : public detail::Owner<collage_handler, collage_handler_close> {
public:
	Handler(const Node &node, Text command) { check(collage_handle(node.handle(), command, &h)); }
	Handler(const Master &master, Text command) { check(collage_master_handle(master.handle(), command, &h)); }

	std::optional<Request> next(Timeout timeout = forever) {
		Request request;
		if (!detail::inTime(collage_handler_next(h, request.value.handle(), detail::milliseconds(timeout), &request.from, &request.h)))
			return std::nullopt;
		return request;
	}
};

} // namespace collage

#endif
