package codec

import (
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func TestAStructThatWouldArriveEmptyIsRefused(t *testing.T) {
	type point struct{ x, y float32 }
	type tagged struct {
		X int `msgpack:"-"`
	}
	for value, refused := range map[any]bool{
		&point{1, 2}:                       true,
		new([]point):                       true,
		new(map[string]*point):             true,
		new(struct{ point }):               true,
		new(struct{ Count atomic.Int64 }):  true,
		new(struct{}):                      false,
		new(tagged):                        false,
		new(struct{ sync.Mutex }):          false,
		new(struct{ Lock *sync.RWMutex }):  false,
		&struct{ Shown, hidden int }{1, 2}: false,
	} {
		_, err := For(reflect.TypeOf(value))
		if refused != (err != nil) || refused && !strings.Contains(err.Error(), "no exported field") {
			t.Errorf("%T: %v", value, err)
		}
	}
}
