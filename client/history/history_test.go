package history

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func ended(job int) string {
	return fmt.Sprintf("01/02/2020 03:04:05;E;%d.head;user=alice ctime=1 start=2 exec_host=n/0 end=%d Exit_status=0\n", job, 1000*job)
}

func packed(text string) string {
	var file bytes.Buffer
	packer := gzip.NewWriter(&file)
	_, _ = packer.Write([]byte(text))
	packer.Close()
	return file.String()
}

func folder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestAFolderIsReadDayByDay(t *testing.T) {
	h := History{Since: time.Unix(2000, 0), Limit: 3}
	err := h.Read(folder(t, map[string]string{
		"20200101.gz": packed(ended(1) + ended(2) + "01/01/2020 23:59:59;D;4.head;requestor=bob@head\n"),
		"20200102":    "\ufeff" + strings.TrimSpace(strings.ReplaceAll(ended(4)+"\n"+ended(3), "\n", "\r\n")),
		"20200103":    "", "README": "not a day",
	}))
	if err != nil || len(h.Records) != 3 || h.Older != 1 || h.LastJob != 4 || !h.FromLog || h.Records[1].Verdict.Requester != "bob@head" {
		t.Errorf("got %+v and %v", h, err)
	}
}

func TestWhatCannotBeRead(t *testing.T) {
	whole := packed(strings.Repeat(ended(1), 99))
	for want, files := range map[string]map[string]string{
		"no file named YYYYMMDD":              {"notes": ""},
		"20200102:2: it does not have":        {"20200101": "junk", "20200102": ended(1) + "junk"},
		"20200101:3: an import takes at most": {"20200101": ended(1) + ended(2) + ended(3)},
		"the rest is not read":                {"20200101": strings.Repeat("junk\n", 60), "20200102": strings.Repeat("junk\n", 60), "20200103": "junk"},
		"unexpected EOF":                      {"20200101.gz": whole[:len(whole)-4]},
	} {
		h := History{Limit: 2}
		if err := fmt.Sprint(h.Read(folder(t, files))); !strings.Contains(strings.ToLower(err), strings.ToLower(want)) || strings.Contains(err, "20200103") {
			t.Errorf("got %s, want %s", err, want)
		}
	}
}
