package object

import (
	"errors"
	"fmt"
	"io"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/encoding/recfile"
)

// Save writes the value that value points to, in the form that Register would send, with checksums. Only the
// options Graph and Name have an effect; the name is the one under which the file is replayed. If the value is
// refused, nothing is written.
func Save(w io.Writer, value any, opts ...RegisterOption) error {
	if err := save(w, value, opts); err != nil {
		return fmt.Errorf("save %T: %w", value, err)
	}
	return nil
}

func save(w io.Writer, value any, opts []RegisterOption) error {
	cfg, err := configure[registerFunc](opts)
	if err != nil {
		return err
	}
	cfg.Static, cfg.Whole = true, false
	_, head, err := firstCopy(value, cfg)
	if err != nil {
		return err
	}
	defer head.Release()
	snapshot, err := head.Encode()
	if err != nil {
		return err
	}
	defer snapshot.Release()
	file := recfile.NewWriter(w)
	_ = file.Write(recfile.Record{Kind: recfile.Snapshot, Name: cfg.name, Version: uint64(First), Data: snapshot.Data}) // Finish repeats any error
	return file.Finish()
}

// Load fills into, a pointer, with what [Save] or "collage save" wrote, as [Fetch] would. After an error
// it is unchanged. Load may read beyond the end of what was saved.
func Load(r io.Reader, into any) error {
	if err := load(r, into); err != nil {
		return fmt.Errorf("load %T: %w", into, err)
	}
	return nil
}

var errRecording = errors.New("the file is a recording, and not one saved value")

func load(r io.Reader, into any) error {
	plan, value, err := codec.Of(into)
	if err != nil {
		return err
	}
	file, err := recfile.NewReader(r)
	if err != nil {
		return err
	}
	defer file.Close()
	first, err := file.Next()
	if errors.Is(err, io.EOF) {
		return errors.New("the file holds no value")
	} else if err != nil {
		return err
	} else if first.Kind != recfile.Snapshot {
		return errRecording
	}
	snapshot := buffer.Copy(first.Data)
	defer snapshot.Release()
	if _, err = file.Next(); err == nil {
		return errRecording
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	return plan.Decode(snapshot.B, value)
}
