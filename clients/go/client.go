// Package pudica gives keys in a Pudica daemon the interfaces crypto.Signer and crypto.Decrypter.
package pudica

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"
)

const (
	firstPause   = 10 * time.Millisecond
	longestPause = 250 * time.Millisecond
	shortestRest = time.Second
	// So a silent node takes a twentieth of a caller's time.
	restPerTimeLost = 20
	// The daemon makes RSA keys at low priority.
	timeToCreate = 2 * time.Minute
)

type node struct {
	channel *channel
	// After a failure it is tried last, until then.
	restingUntil atomic.Pointer[time.Time]
}

// Client reaches one daemon, or several that share their keys. Goroutines may share it.
type Client struct {
	timeout time.Duration
	nodes   []*node
	turn    atomic.Uint32
	closed  atomic.Bool
}

// NewClient checks the settings. It connects when the first call needs it to.
func NewClient(config Config) (*Client, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	if config.Timeout <= 0 {
		config.Timeout = defaultTimeout
	}
	client := &Client{timeout: config.Timeout}
	client.turn.Store(uint32(os.Getpid())) // Programs that sign once must not all pick the same node.
	for _, endpoint := range config.Endpoints {
		opened, err := openChannel(endpoint, config)
		if err != nil {
			client.Close()
			return nil, fmt.Errorf("pudica: %w", err)
		}
		client.nodes = append(client.nodes, &node{channel: opened})
	}
	return client, nil
}

// Close ends the client's connections, and with them the use of its keys.
func (c *Client) Close() error {
	c.closed.Store(true)
	for _, each := range c.nodes {
		each.channel.close()
	}
	return nil
}

func (n *node) exchange(ctx context.Context, limit time.Duration, method string, request message) (message, *Error) {
	start := time.Now()
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	result := n.channel.call(limited, method, request)
	if result.err == nil {
		n.restingUntil.Store(nil)
		return result.answer, nil
	}
	failure := describe(result, n.channel.endpoint)
	if failure.blamesEndpoint() && ctx.Err() != context.Canceled {
		until := time.Now().Add(longer(shortestRest, restPerTimeLost*time.Since(start)))
		n.restingUntil.Store(&until)
	}
	return nil, failure
}

func longer(a, b time.Duration) time.Duration {
	if a > b {
		return a
	}
	return b
}

// Endpoints take turns with private keys. Other calls keep to the first that works.
func (c *Client) nodesToTry(method string) []*node {
	var ready, resting []*node
	for _, each := range c.nodes {
		if until := each.restingUntil.Load(); until != nil && time.Now().Before(*until) {
			resting = append(resting, each)
		} else {
			ready = append(ready, each)
		}
	}
	if len(ready) > 0 && (method == "Sign" || method == "Decrypt") {
		first := c.turn.Add(1) % uint32(len(ready))
		ready = append(ready[first:], ready[:first]...)
	}
	return append(ready, resting...)
}

// call repeats the request, from one endpoint to the next, until its answer is final.
// Every request that this package makes is safe to repeat.
func (c *Client) call(ctx context.Context, method string, request message) (message, error) {
	timeout := c.timeout
	if method == "CreateKey" {
		timeout = longer(timeout, timeToCreate)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	deadline, _ := ctx.Deadline()
	// A silent endpoint must leave time for the others.
	share := time.Until(deadline) / time.Duration(len(c.nodes))

	for pause := firstPause; ; {
		var last *Error
		for _, each := range c.nodesToTry(method) {
			var answer message
			if answer, last = each.exchange(ctx, share, method, request); last == nil {
				return answer, nil
			}
			if !last.blamesEndpoint() || ctx.Err() != nil {
				break
			}
		}
		wait := longer(pause, last.RetryAfter)
		if c.closed.Load() || !last.blamesEndpoint() && last.RetryAfter == 0 {
			return nil, last
		}
		if time.Until(deadline) <= wait+firstPause {
			if last.interruption = ctx.Err(); last.interruption == nil && last.blamesEndpoint() {
				last.interruption = context.DeadlineExceeded
			}
			return nil, last
		}
		select {
		case <-ctx.Done():
			last.interruption = ctx.Err()
			return nil, last
		case <-time.After(wait):
		}
		if pause *= 2; pause > longestPause {
			pause = longestPause
		}
	}
}
