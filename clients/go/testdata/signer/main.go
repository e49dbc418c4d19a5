// For each line of its input it signs with the key "key", and prints "ok" or the failure.
// tests/e2e/clients/signers.py drives it.
package main

import (
	"bufio"
	"context"
	"crypto"
	"crypto/ecdsa"
	"fmt"
	"log"
	"os"

	"pudica"
)

func main() {
	config, err := pudica.LoadConfig("")
	if err != nil {
		log.Fatal(err)
	}
	client, err := pudica.NewClient(config)
	if err != nil {
		log.Fatal(err)
	}
	key, err := client.KeyByLabel(context.Background(), "key")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("ok")
	digest := make([]byte, 32)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if signature, err := key.Sign(nil, digest, crypto.SHA256); err != nil {
			fmt.Println(err.(*pudica.Error).Reason, err)
		} else if ecdsa.VerifyASN1(key.Public().(*ecdsa.PublicKey), digest, signature) {
			fmt.Println("ok")
		} else {
			log.Fatal("the signature is wrong")
		}
	}
}
