package server

import (
	"context"

	"gridiron/proto/grpcserver"
)

// blob reads a script or an environment for the answer to a call, once there is room for it. A thousand hosts may ask at once.
func (a *api) blob(ctx context.Context, digest []byte) ([]byte, error) {
	size, err := a.vault.Store.BlobSize(digest)
	if err != nil {
		return nil, err
	}
	if err := grpcserver.ReserveAnswer(ctx, size); err != nil {
		return nil, err
	}
	return a.vault.Store.Blob(digest)
}
