package submission

import "testing"

func TestAnyFileNameGivesAValidJobName(t *testing.T) {
	for file, want := range map[string]string{"dir/a b:c.sh": "a_b_c.sh", "a\u009b\x1b": "a__", "é\xe9": "é\xe9"} {
		if got := string(JobName(file)); got != want {
			t.Errorf("%q: got %q, want %q", file, got, want)
		}
	}
}
