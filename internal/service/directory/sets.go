package directory

// add puts v into the set at k.
func add[K, V comparable](sets map[K]map[V]struct{}, k K, v V) {
	if sets[k] == nil {
		sets[k] = map[V]struct{}{}
	}
	sets[k][v] = struct{}{}
}

// remove undoes add, and leaves no empty set behind.
func remove[K, V comparable](sets map[K]map[V]struct{}, k K, v V) {
	if delete(sets[k], v); len(sets[k]) == 0 {
		delete(sets, k)
	}
}
