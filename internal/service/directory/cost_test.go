package directory_test

import (
	"errors"
	"testing"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/service/directory"
)

const tiles = 40

// A query has at most two answers here, and a nudge causes a query, so queries stand for all traffic.
func expectLinear(t *testing.T, members []member) {
	t.Helper()
	sent := queriesSent(members...)
	if t.Logf("%d queries for %d tiles", sent, tiles); sent > 10*tiles {
		t.Error("want at most 10 for each")
	}
}

func TestTilesThatWaitCostLinearTraffic(t *testing.T) {
	for _, where := range []string{"hub", "peer of the hub", "newcomer"} {
		t.Run(where, func(t *testing.T) {
			hub := start(t)
			owner, all := hub, []member{hub}
			if where == "peer of the hub" {
				owner = start(t, hub)
			}
			var lookups []*lookup
			for i := range tiles {
				tile := start(t, hub)
				all, lookups = append(all, tile), append(lookups, tile.find(named("frame")))
				hub.awaitWatchers("frame", i+1)
			}
			if where == "newcomer" {
				owner = start(t)
			}
			e := owner.publish("frame")
			if where == "newcomer" {
				if _, err := owner.Connect(t.Context(), hub.Addr()); err != nil {
					t.Fatal(err)
				}
			}
			for _, l := range lookups {
				l.expect(owner, e)
			}
			expectLinear(t, all)
		})
	}
}

func TestTilesThatAskAtOnceShareOneRelay(t *testing.T) {
	for _, by := range []string{"name", "id", "unknown id"} {
		t.Run(by, func(t *testing.T) {
			hub := start(t)
			owner, all := start(t, hub), []member{hub}
			e := owner.publish("frame")
			key := map[string]directory.Key{"name": named("frame"), "id": {ID: e.ID}, "unknown id": {ID: uuid.New()}}[by]
			for range tiles {
				all = append(all, start(t, hub))
			}
			resume := owner.Stall()
			var lookups []*lookup
			for _, tile := range all[1:] {
				lookups = append(lookups, tile.find(key))
			}
			until(t, "all have asked", func() bool {
				return hub.DeepWatchers("frame") == tiles || hub.Counts().Relayed >= tiles && queriesSent(all[1:]...) == 2*tiles
			})
			resume()
			for _, l := range lookups {
				if by != "unknown id" {
					l.expect(owner, e)
				} else if err := l.wait(); !errors.Is(err, fault.ErrNotFound) {
					t.Fatal(err)
				}
			}
			expectLinear(t, all)
		})
	}
}

func TestPublishWakesOnlyItsOwnSearch(t *testing.T) {
	const searches = 500
	for _, where := range []string{"here", "on a peer"} {
		t.Run(where, func(t *testing.T) {
			asker := start(t)
			owner := asker
			if where == "on a peer" {
				owner = start(t, asker)
			}
			keys := names(searches)
			var lookups []*lookup
			for _, k := range keys {
				lookups = append(lookups, asker.find(k))
			}
			until(t, "all wait", func() bool { return asker.Counts().Missing == searches })
			var entries []directory.Entry
			for _, k := range keys {
				entries = append(entries, owner.publish(k.Name))
			}
			for i, l := range lookups {
				l.expect(owner, entries[i])
			}
			// Each search asks twice, and wakes after each round and for its name. A Publish causes one refresh at most.
			if c := asker.Counts(); c.Wakeups > 3*searches || c.Sent > 3*searches+1 || c.Missing != 0 {
				t.Errorf("%d searches: %+v", searches, c)
			}
		})
	}
}

func TestOtherNamesNudgeNobody(t *testing.T) {
	hub := start(t)
	tile := start(t, hub)
	waiting := tile.find(named("frame"))
	hub.awaitWatchers("frame", 1)
	before := queriesSent(tile)
	var last directory.Entry
	for _, k := range names(100) {
		last = hub.publish(k.Name)
	}
	tile.find(last.Key).expect(hub, last) // its answer follows any nudge
	if sent := queriesSent(tile) - before; sent > 2 {
		t.Errorf("the tile has sent %d queries for one lookup", sent)
	}
	waiting.expect(hub, hub.publish("frame"))
}

func TestTablesAreBoundedAndLoseNoName(t *testing.T) {
	hub := start(t)
	owner, tile := start(t, hub), start(t, hub)
	keys := names(directory.MaxLocations + 100)
	waiting := tile.find(keys...)
	until(t, "the tables are full", func() bool { return hub.Counts().Locations >= directory.MaxLocations })
	if c := hub.Counts(); c.Watched > directory.MaxWatches || c.Overflowed != 1 || c.Locations > directory.MaxLocations {
		t.Errorf("%+v", c)
	}
	// The last names, which no table has, come on their own.
	entries := make([]directory.Entry, len(keys))
	for i := len(keys) - 1; i >= 0; i-- {
		if entries[i] = owner.publish(keys[i].Name); i == len(keys)-10 {
			until(t, "those are found", func() bool { return tile.Counts().Missing == i })
		}
	}
	waiting.expect(owner, entries...)

	_, _ = tile.Node.Close(), owner.Node.Close()
	until(t, "nothing is left of the peers", func() bool {
		c := hub.Counts()
		return c.Peers+c.Watched+c.Overflowed+c.Relayed == 0
	})
}
