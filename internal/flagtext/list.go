package flagtext

import "strings"

// SplitInterfaces reads a list with commas. An empty item stays and is refused later, so that a slip never means all interfaces.
func SplitInterfaces(text string) (names []string) {
	if text == "" {
		return nil
	}
	for name := range strings.SplitSeq(text, ",") {
		names = append(names, strings.TrimSpace(name))
	}
	return names
}
