package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"reflect"
)

// fail names the line that called its caller.
func fail(format string, args ...any) {
	_ = log.Output(3, fmt.Sprintf("%.600s", fmt.Sprintf(format, args...)))
	os.Exit(1)
}

func check(err error) {
	if err != nil {
		fail("%v", err)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		fail("%v", err)
	}
	return v
}

func equal[T any](got, want T) {
	if !reflect.DeepEqual(got, want) {
		fail("got %.250s, want %.250s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func matches(err, target error) {
	if !errors.Is(err, target) {
		fail("got the error %v, want %v", err, target)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func receive[T any](m *member, c <-chan T) (v T) {
	select {
	case v = <-c:
	case <-m.ctx.Done():
		fail("nothing has arrived")
	}
	return v
}
