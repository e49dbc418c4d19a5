package pudica

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// However short a timeout is, a connection gets this long, so that a new one has the time for its
// handshake and a slow daemon is not flooded with them.
const (
	shortestSilence      = time.Second
	shortestFirstSilence = 5 * time.Second
)

// gRPC mends a connection that breaks. It would find a silent one only by pings, which it sends too
// seldom to save a call.
type connection struct {
	*grpc.ClientConn
	calls       int
	hasAnswered bool
	quietSince  time.Time // Zero while it owes no answer.
}

func (c *connection) timeUntilSilent(timeout time.Duration) time.Duration {
	patience := longer(timeout/2, shortestFirstSilence)
	if c.hasAnswered {
		patience = longer(timeout/2, shortestSilence)
	}
	if c.quietSince.IsZero() {
		return patience
	}
	return patience - time.Since(c.quietSince)
}

// channel is the way to one endpoint. It replaces its connection if that falls silent or the TLS
// files change. The old one lasts until its calls have ended.
type channel struct {
	endpoint       string
	connectTimeout time.Duration

	mutex    sync.Mutex // It also guards the fields of the connections.
	files    *tlsFiles  // Nil for a Unix socket.
	current  *connection
	replaced []*connection
	isClosed bool
}

func openChannel(endpoint string, config Config) (c *channel, err error) {
	c = &channel{endpoint: endpoint, connectTimeout: config.Timeout}
	if !isUnix(endpoint) {
		if c.files, err = openTLSFiles(config); err != nil {
			return nil, err
		}
	}
	c.current, err = c.connect()
	return c, err
}

func (c *channel) connect() (*connection, error) {
	security, target := insecure.NewCredentials(), c.endpoint
	if c.files != nil {
		security, target = credentials.NewTLS(c.files.settings), "passthrough:///"+c.endpoint
	}
	opened, err := grpc.NewClient(target,
		grpc.WithTransportCredentials(security),
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(codec{})),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: firstPause, Multiplier: 2, MaxDelay: longestPause},
			MinConnectTimeout: c.connectTimeout,
		}))
	return &connection{ClientConn: opened}, err
}

func (c *channel) close() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.isClosed = true
	for _, each := range append(c.replaced, c.current) {
		each.Close()
	}
}

type outcome struct {
	answer  message
	trailer metadata.MD
	err     error
}

// call ends by the context's deadline. If the connection falls silent, the request also goes over a
// new one and the first answer counts. So a daemon that is only slow still has all the time.
func (c *channel) call(ctx context.Context, method string, request message) outcome {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	deadline, _ := ctx.Deadline()
	timeout := time.Until(deadline)

	ended := make(chan outcome, 2)
	attempt := func(over *connection) {
		var o outcome
		o.err = over.Invoke(ctx, "/pudica.v1.Pudica/"+method, &request, &o.answer, grpc.Trailer(&o.trailer))
		c.giveBack(over, o.err == nil || ctx.Err() == nil && status.Code(o.err) != codes.DeadlineExceeded)
		ended <- o
	}
	first := c.borrow(timeout)
	go attempt(first)
	for {
		c.mutex.Lock()
		patience := first.timeUntilSilent(timeout)
		c.mutex.Unlock()
		if patience <= 0 {
			go attempt(c.borrow(timeout))
			return <-ended
		}
		timer := time.NewTimer(patience)
		select {
		case o := <-ended:
			timer.Stop()
			return o
		case <-timer.C:
		}
	}
}

func (c *channel) borrow(timeout time.Duration) *connection {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	isRenewed := c.files != nil && c.files.refresh()
	if (isRenewed || c.current.timeUntilSilent(timeout) <= 0) && !c.isClosed {
		// It fails only for a malformed target, and this one has passed before.
		if fresh, err := c.connect(); err == nil {
			c.current, c.replaced = fresh, append(c.replaced, c.current)
		}
	}
	c.current.calls++
	if c.current.quietSince.IsZero() {
		c.current.quietSince = time.Now()
	}
	return c.current
}

func (c *channel) giveBack(used *connection, isAnswered bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	used.calls--
	if isAnswered {
		used.hasAnswered, used.quietSince = true, time.Time{}
		if used.calls > 0 {
			used.quietSince = time.Now()
		}
	}
	var busy []*connection
	for _, each := range c.replaced {
		if each.calls > 0 {
			busy = append(busy, each)
		} else {
			go each.Close() // It may wait for a silent peer.
		}
	}
	c.replaced = busy
}
