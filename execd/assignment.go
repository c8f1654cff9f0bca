package execd

// This file gathers what a shepherd's assignment needs beyond the grant: the accounts, the script and the environment.

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"gridiron/execd/host/passwd"
	"gridiron/execd/host/relay"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// accountsFor looks up everybody whom a run's processes run as. It waits for the name service until ctx ends.
func accountsFor(ctx context.Context, grant *pb.Grant) (map[string]*pb.Account, error) {
	owner, err := passwd.Owner(ctx, grant.Owner, grant.Spec.Group)
	if err != nil {
		return nil, err
	}
	accounts := map[string]*pb.Account{grant.Owner.Name: owner}
	for _, hook := range grant.Hooks {
		if hook.User == "" || accounts[hook.User] != nil {
			continue
		}
		if accounts[hook.User], err = passwd.ForProgram(ctx, hook.User); err != nil {
			return nil, err
		}
	}
	for _, account := range accounts {
		if err := passwd.CheckBecome(account); err != nil {
			return nil, err
		}
	}
	return accounts, passwd.CheckUID(owner, grant.Owner)
}

// ownAccount is the daemon's. It can do without the name service, since a health check must run in an outage too.
func ownAccount(ctx context.Context) *pb.Account {
	ctx, cancel := context.WithTimeout(ctx, passwd.OwnerTimeout)
	defer cancel()
	if account, err := passwd.ForProgram(ctx, ""); err == nil {
		return account
	}
	return &pb.Account{User: &pb.User{Name: "root"}, Home: []byte("/")}
}

// awaitAccounts is accountsFor, but waits out any outage of the name service.
func awaitAccounts(ctx context.Context, grant *pb.Grant) (map[string]*pb.Account, error) {
	for {
		if accounts, err := accountsFor(ctx, grant); !passwd.Unavailable(err) || ctx.Err() != nil {
			return accounts, err
		}
	}
}

// serviceVariables are what systemd tells a service of itself. They would mislead a job's programs.
var serviceVariables = strings.Fields(`NOTIFY_SOCKET WATCHDOG_PID WATCHDOG_USEC LISTEN_PID LISTEN_FDS LISTEN_FDNAMES INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID
	MEMORY_PRESSURE_WATCH MEMORY_PRESSURE_WRITE RUNTIME_DIRECTORY STATE_DIRECTORY LOGS_DIRECTORY CONFIGURATION_DIRECTORY CREDENTIALS_DIRECTORY`)

// inheritable gives those of the daemon's variables that a job may inherit. A job has a PATH of its own.
func inheritable(entries []string) (variables []*pb.Variable) {
	for _, entry := range entries {
		if name, value, _ := strings.Cut(entry, "="); name != "PATH" && !slices.Contains(serviceVariables, name) {
			variables = append(variables, &pb.Variable{Name: []byte(name), Value: []byte(value)})
		}
	}
	return variables
}

// blobCacheSize is how much the cache may hold before it starts afresh.
const blobCacheSize = wire.MaxScript + 4*wire.MaxEnvironment

// blobCache keeps scripts and environments by digest, so that an array's are fetched once.
type blobCache struct {
	link     *serverLink
	mu       sync.Mutex
	contents map[string][]byte
	size     int
}

// fetch asks the server for a blob that is not in the cache, and waits for as long as the server is out of reach.
func (c *blobCache) fetch(ctx context.Context, run id.Run, digest []byte) ([]byte, error) {
	for ; ctx.Err() == nil; sleep(ctx, 100*time.Millisecond) {
		c.mu.Lock()
		content, found := c.contents[string(digest)]
		c.mu.Unlock()
		if found {
			return content, nil
		}
		if conn, err := c.link.current(); err == nil {
			response, err := conn.nodes.Fetch(ctx, &pb.FetchRequest{Run: uint64(run), Digest: digest})
			if err == nil {
				c.put(digest, response.Content)
			}
			if status.Code(relay.Retriable(err)) != codes.Unavailable {
				return response.GetContent(), err
			}
		}
	}
	return nil, ctx.Err()
}

func (c *blobCache) put(digest, content []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.contents == nil || c.size+len(content) > blobCacheSize {
		c.contents, c.size = map[string][]byte{}, 0
	}
	c.size += len(content) - len(c.contents[string(digest)])
	c.contents[string(digest)] = content
}
