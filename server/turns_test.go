package server

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"gridiron/proto/rpc"
	"gridiron/server/metrics"
)

type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestALongTurnIsLoggedWithItsCall(t *testing.T) {
	lines := make(logLines, 1)
	l := &loop{events: metrics.NewEvents(), log: slog.New(slog.NewTextHandler(lines, nil))}
	l.endTurn(context.WithValue(t.Context(), methodKey{}, rpc.Cluster_Submit_FullMethodName), metrics.RequestTurn, time.Now().Add(-time.Hour))
	if line := <-lines; !strings.Contains(line, "took=1h") || !strings.Contains(line, "kind=request call=Submit") {
		t.Error(line)
	}
}
