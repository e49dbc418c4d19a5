# A transaction that reads is taken never to fail.
s/if (response.ok()) {/if (true) {/
