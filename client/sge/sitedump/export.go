package sitedump

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/sge"
	"gridiron/policy/accounting"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// Export writes a dump into dir, which must be new or empty, and says what it had to leave out.
// After an error dir is empty: the import of half a site would delete the other half.
func (s *Source) Export(ctx context.Context, dir string) (warnings []string, err error) {
	if present, _ := os.ReadDir(dir); len(present) > 0 {
		return nil, fmt.Errorf("%s is not empty; name a new folder", dir)
	}
	draft := filepath.Join(dir, ".unfinished")
	if err := os.MkdirAll(draft, 0o777); err != nil {
		return nil, err
	}
	defer os.RemoveAll(draft)
	for _, p := range parts {
		if err := s.exportPart(ctx, p, filepath.Join(draft, p.path)); err != nil {
			return nil, err
		}
	}
	if s.Gridiron {
		warnings, err = exportGridiron(ctx, filepath.Join(draft, accountingFile))
	} else {
		warnings, err = s.copyHistory(draft)
	}
	if err != nil {
		return nil, err
	}
	written, err := entries(draft)
	for _, name := range written {
		err = errors.Join(err, os.Rename(filepath.Join(draft, name), filepath.Join(dir, name)))
	}
	return warnings, err
}

func (s *Source) exportPart(ctx context.Context, p part, path string) error {
	if p.list == "" {
		return s.save(ctx, path, p.show)
	}
	listing, err := s.runQconf(ctx, p.list)
	if err != nil {
		return err
	}
	names := strings.Fields(string(listing))
	if p.global {
		names = append(names, config.Global)
	}
	if err := os.Mkdir(path, 0o777); err != nil {
		return err
	}
	for _, name := range names {
		if name != filepath.Base(name) || name[0] == '.' {
			return fmt.Errorf("qconf %s lists %q, which cannot be the name of a file", p.list, name)
		}
		if err := s.save(ctx, filepath.Join(path, name), p.show, name); err != nil {
			return err
		}
	}
	return nil
}

func (s *Source) save(ctx context.Context, path string, args ...string) error {
	text, err := s.runQconf(ctx, args...)
	if len(text) == 0 {
		return err
	}
	return os.WriteFile(path, text, 0o666)
}

func create(path string, fill func(*bufio.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	return errors.Join(fill(out), out.Flush(), file.Close())
}

// exportGridiron writes a Gridiron cluster's accounting, and warns of the settings that its qconf does not show.
func exportGridiron(ctx context.Context, path string) (warnings []string, err error) {
	cluster, err := client.Dial()
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	stored, err := cluster.GetConfig(ctx, &pb.GetConfigRequest{})
	if err != nil {
		return nil, err
	}
	if names := onlyInQmgr(stored.Objects); names != "" {
		warnings = append(warnings, "the dump lacks what was set with qmgr for "+names+"; save it with qmgr -c 'print server' -c 'print node'")
	}
	return warnings, exportAccounting(ctx, cluster, path)
}

// exportAccounting asks the server for the records, so that it works on any host.
func exportAccounting(ctx context.Context, cluster *client.Client, path string) error {
	return create(path, func(out *bufio.Writer) error {
		out.WriteString(accounting.Header)
		for record, err := range cluster.Accounting(ctx, &pb.AccountingRequest{}) {
			if err == nil {
				_, err = out.Write(accounting.RecordOf(record).AppendLine(out.AvailableBuffer()))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// copyHistory copies the files that only the master host is sure to have.
func (s *Source) copyHistory(dir string) (warnings []string, err error) {
	originals := []string{sge.CommonFile(s.root, accountingFile)}
	err = cli.EachLine(sge.CommonFile(s.root, "bootstrap"), func(line string) error {
		if spool, found := strings.CutPrefix(line, "qmaster_spool_dir"); found {
			originals = append(originals, filepath.Join(strings.TrimSpace(spool), lastJobFile))
		}
		return nil
	})
	if err != nil {
		warnings = append(warnings, fmt.Sprintf("the dump has no %s: %v", lastJobFile, err))
	}
	for _, path := range originals {
		original, err := os.Open(path)
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("the dump has no %s: %v", filepath.Base(path), err))
			continue
		}
		err = create(filepath.Join(dir, filepath.Base(path)), func(out *bufio.Writer) error {
			_, err := io.Copy(out, original)
			return err
		})
		if err := errors.Join(err, original.Close()); err != nil {
			return nil, err
		}
	}
	return warnings, nil
}
