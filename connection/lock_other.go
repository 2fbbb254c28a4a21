//go:build !unix || aix || solaris

package connection

import "context"

func lockDirectory(context.Context, string) (unlock func()) { return func() {} }
