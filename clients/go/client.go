// Package pudica gives keys in a Pudica daemon the interfaces crypto.Signer and crypto.Decrypter.
package pudica

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

const (
	firstPause   = 10 * time.Millisecond
	longestPause = 250 * time.Millisecond
	shortestRest = time.Second
	// So a silent node takes a twentieth of a caller's time.
	restPerTimeLost = 20
)

// Error is a failed call.
type Error struct {
	Code codes.Code
	// Reason is a stable code such as KEY_DISABLED. It is empty if no daemon answered.
	Reason  string
	Message string
	// RetryAfter is zero unless waiting is known to help.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return "pudica: " + e.Message }

// A daemon that stops cancels the calls that it holds.
func (e *Error) blamesEndpoint() bool {
	return e.Code == codes.Unavailable || e.Code == codes.Canceled || e.Code == codes.DeadlineExceeded
}

type node struct {
	endpoint   string
	connection *grpc.ClientConn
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
		connection, err := connect(endpoint, config)
		if err != nil {
			client.Close()
			return nil, fmt.Errorf("pudica: %w", err)
		}
		client.nodes = append(client.nodes, &node{endpoint: endpoint, connection: connection})
	}
	return client, nil
}

// Close ends the client's connections, and with them the use of its keys.
func (c *Client) Close() error {
	c.closed.Store(true)
	for _, each := range c.nodes {
		each.connection.Close()
	}
	return nil
}

func connect(endpoint string, config Config) (*grpc.ClientConn, error) {
	security := insecure.NewCredentials()
	if !isUnix(endpoint) {
		settings, err := loadTLS(config)
		if err != nil {
			return nil, err
		}
		security, endpoint = credentials.NewTLS(settings), "passthrough:///"+endpoint
	}
	return grpc.NewClient(endpoint,
		grpc.WithTransportCredentials(security),
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(codec{})),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: firstPause, Multiplier: 2, MaxDelay: longestPause},
			MinConnectTimeout: config.Timeout,
		}))
}

func readPEM(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
}

func loadIdentity(config Config) (tls.Certificate, error) {
	chain, err := readPEM(config.Cert)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := readPEM(config.Key)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(chain, key)
}

func loadTLS(config Config) (*tls.Config, error) {
	authorities, err := readPEM(config.CA)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("%s holds no PEM certificate", config.CA)
	}
	if config.Key == "" {
		config.Key = config.Cert
	}
	first, err := loadIdentity(config)
	if err != nil {
		return nil, fmt.Errorf("cannot use %s and %s: %w", config.Cert, config.Key, err)
	}
	return &tls.Config{
		RootCAs:    roots,
		ServerName: config.ServerName,
		MinVersion: tls.VersionTLS12,
		// Each new connection uses the renewed certificate, if the files can still be read.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			if renewed, err := loadIdentity(config); err == nil {
				return &renewed, nil
			}
			return &first, nil
		},
	}, nil
}

func (n *node) exchange(ctx context.Context, limit time.Duration, method string, request message) (message, *Error) {
	start := time.Now()
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	var answer message
	var trailer metadata.MD
	err := n.connection.Invoke(limited, "/pudica.v1.Pudica/"+method, &request, &answer, grpc.Trailer(&trailer))
	if err == nil {
		n.restingUntil.Store(nil)
		return answer, nil
	}
	wait, _ := strconv.Atoi(strings.Join(trailer.Get("pudica-retry-after-ms"), ""))
	failure := &Error{
		Code:       status.Code(err),
		Reason:     strings.Join(trailer.Get("pudica-reason"), ""),
		Message:    status.Convert(err).Message(),
		RetryAfter: time.Duration(wait) * time.Millisecond,
	}
	if failure.blamesEndpoint() {
		failure.Message = n.endpoint + ": " + failure.Message
	}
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
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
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
		isFinal := !last.blamesEndpoint() && last.RetryAfter == 0
		if isFinal || c.closed.Load() || time.Until(deadline) <= wait+firstPause {
			return nil, last
		}
		select {
		case <-ctx.Done():
			return nil, last
		case <-time.After(wait):
		}
		if pause *= 2; pause > longestPause {
			pause = longestPause
		}
	}
}
