package top

import "golang.org/x/sys/windows"

// enableEscapes fails on a console that is too old to take them.
func enableEscapes() bool {
	var mode uint32
	return windows.GetConsoleMode(windows.Stdout, &mode) == nil &&
		windows.SetConsoleMode(windows.Stdout, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
