// The operations of package device, on elements of type T.

kernel void add(global const T *a, global const T *b, global T *out, ulong count) {
	size_t i = get_global_id(0);
	if (i < count) out[i] = a[i] + b[i];
}

kernel void add_scalar(global T *a, T s, ulong count) {
	size_t i = get_global_id(0);
	if (i < count) a[i] += s;
}

kernel void scale(global T *a, T s, ulong count) {
	size_t i = get_global_id(0);
	if (i < count) a[i] *= s;
}

kernel void subtract(global T *a, global const T *b, ulong count) {
	size_t i = get_global_id(0);
	if (i < count) a[i] -= b[i];
}
