"""The API's messages, as protoc writes them."""
