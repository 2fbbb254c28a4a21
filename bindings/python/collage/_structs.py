"""The structs of collage.h."""

from ctypes import Structure, c_bool, c_char, c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p


class Handle(Structure):
    _fields_ = [("id", c_uint64)]


class Id(Structure):
    _fields_ = [("text", c_char * 37)]


class Info(Structure):
    _fields_ = [("kind", c_int), ("length", c_size_t), ("type", c_char_p), ("pointee", c_int64)]


class Key(Structure):
    _fields_ = [("kind", c_int), ("text", c_void_p), ("length", c_size_t), ("step", c_char_p)]


class Array(Structure):
    _fields_ = [("data", c_void_p), ("count", c_size_t), ("stride", c_size_t), ("layout", c_char_p)]


class MasterOptions(Structure):
    _fields_ = [("keep", c_int), ("epoch", c_uint64)]


class State(Structure):
    _fields_ = [("id", Id), ("version", c_uint64), ("epoch", c_uint64), ("has_master", c_bool)]


class Range(Structure):
    _fields_ = [("start", c_size_t), ("stop", c_size_t)]


class Change(Structure):
    _fields_ = [("kind", c_int), ("path", c_char_p), ("ranges", c_void_p), ("range_count", c_size_t)]


class BarrierOptions(Structure):
    _fields_ = [("grace", c_int), ("start_within", c_int), ("epoch", c_uint64)]


class Round(Structure):
    _fields_ = [("number", c_uint64), ("version", c_uint64), ("time", c_int64), ("entered", c_size_t), ("dropped", c_size_t)]
