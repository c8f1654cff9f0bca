package reach

import (
	"context"
	"os"

	"gridiron/execd/host/passwd"
	"gridiron/proto/pb"
)

// Self names the user who runs this program. It waits for the name service as a call waits for the cluster.
func Self() (*pb.User, error) {
	timeout, err := Timeout()
	if err != nil {
		return nil, err
	}
	var account *pb.Account
	err = Persist(context.Background(), timeout, func() (err error) {
		account, err = passwd.ByUID(context.Background(), uint32(os.Getuid()))
		return err
	})
	return account.GetUser(), err
}
