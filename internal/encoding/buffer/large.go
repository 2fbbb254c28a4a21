package buffer

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Faulting in fresh pages costs more than filling them, so a few large regions are kept
	// while large messages flow, and given back soon after.
	cachedRegions = 32
	cachedBytes   = 512 << 20
	cacheTime     = 2 * time.Second

	granule = 2 << 20
)

// A region is the storage of a large buffer.
type region struct {
	mem       []byte
	mapped    bool
	file      *sharedFile // if it is in shared memory
	abandoned atomic.Bool
	cleanup   runtime.Cleanup
	idle      time.Time
}

var cache struct {
	sync.Mutex
	regions []*region // oldest first
	bytes   int
	timer   *time.Timer
}

func getRegion(n int, shared bool) *region {
	if shared {
		if r := cachedRegion(n, true); r != nil {
			return r
		}
		if r := sharedRegion(n); r != nil {
			return r
		}
	}
	if r := cachedRegion(n, false); r != nil {
		return r
	}
	if r, err := mapRegion(n); err == nil {
		return r
	}
	return &region{mem: make([]byte, n)}
}

func mapRegion(n int) (*region, error) {
	mem, err := mapMemory(max(n, (n+granule-1)/granule*granule))
	if err != nil {
		return nil, err
	}
	r := &region{mem: mem, mapped: true}
	// A holder that is dropped without a Release must not leak the mapping.
	r.cleanup = runtime.AddCleanup(r, unmapMemory, mem)
	return r, nil
}

// cachedRegion takes the tightest cached region that wastes no more than half of itself.
func cachedRegion(n int, shared bool) *region {
	cache.Lock()
	defer cache.Unlock()
	best := -1
	for i, r := range cache.regions {
		if size := len(r.mem); (r.file != nil) == shared && size >= n && size/2 <= n && (best < 0 || size <= len(cache.regions[best].mem)) {
			best = i
		}
	}
	if best < 0 {
		return nil
	}
	return uncache(best)
}

func uncache(i int) *region {
	r := cache.regions[i]
	cache.regions = slices.Delete(cache.regions, i, i+1)
	cache.bytes -= len(r.mem)
	return r
}

func putRegion(r *region) {
	if len(r.mem) > cachedBytes || r.abandoned.Load() {
		r.free()
		return
	}
	cache.Lock()
	defer cache.Unlock()
	r.idle = time.Now()
	cache.regions = append(cache.regions, r)
	cache.bytes += len(r.mem)
	for len(cache.regions) > cachedRegions || cache.bytes > cachedBytes {
		uncache(0).free()
	}
	if cache.timer == nil {
		cache.timer = time.AfterFunc(cacheTime, expire)
	}
}

func expire() {
	cache.Lock()
	defer cache.Unlock()
	for len(cache.regions) > 0 && time.Since(cache.regions[0].idle) >= cacheTime {
		uncache(0).free()
	}
	cache.timer = nil
	if len(cache.regions) > 0 {
		cache.timer = time.AfterFunc(cacheTime, expire)
	}
}

func (r *region) free() {
	if r.file != nil {
		r.cleanup.Stop()
		r.file.close()
	} else if r.mapped {
		r.cleanup.Stop()
		unmapMemory(r.mem)
	}
}
