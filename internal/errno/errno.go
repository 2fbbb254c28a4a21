// Package errno recognises a socket's errors on every system. On Windows, the constants of
// package syscall are invented, and no error of Winsock equals one.
package errno

import (
	"errors"
	"runtime"
	"slices"
	"syscall"
)

// winsock holds the numbers of WSAEADDRINUSE and the others.
var winsock = map[syscall.Errno][]syscall.Errno{
	syscall.EACCES:        {10013},
	syscall.EMSGSIZE:      {10040},
	syscall.EADDRINUSE:    {10048},
	syscall.EADDRNOTAVAIL: {10049},
	syscall.ENETDOWN:      {10050},
	syscall.ENETUNREACH:   {10051, 1231}, // the shorter ones come from overlapped calls
	syscall.ECONNRESET:    {10054, 64},
	syscall.ENOBUFS:       {10055},
	syscall.ECONNREFUSED:  {10061, 1225},
	syscall.EHOSTDOWN:     {10064},
	syscall.EHOSTUNREACH:  {10065, 1232},
	syscall.EPIPE:         {10058, 109, 232},
}

// Is reports whether err is one of those errors, or this system's form of one.
func Is(err error, wanted ...syscall.Errno) bool { return isOn(runtime.GOOS, err, wanted) }

func isOn(system string, err error, wanted []syscall.Errno) bool {
	is := func(e syscall.Errno) bool { return errors.Is(err, e) }
	return slices.ContainsFunc(wanted, func(e syscall.Errno) bool {
		return is(e) || system == "windows" && slices.ContainsFunc(winsock[e], is)
	})
}
