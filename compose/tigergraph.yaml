# A TigerGraph server for graphres, on this machine only. `make tigergraph-up` starts it, and then its services.
services:
  tigergraph:
    image: tigergraph/community:4.2.0
    platform: linux/amd64
    init: true
    ports:
      - 127.0.0.1:${TIGERGRAPH_PORT:-14240}:14240
    ulimits:
      nofile: 1000000
    volumes:
      - home:/home/tigergraph
volumes:
  home:
