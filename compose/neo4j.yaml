# A Neo4j server for graphres, on this machine only. `make neo4j-up` starts it.
services:
  neo4j:
    image: neo4j:5.26.30
    ports:
      - 127.0.0.1:${NEO4J_BOLT_PORT:-7687}:7687
      - 127.0.0.1:${NEO4J_HTTP_PORT:-7474}:7474
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?set NEO4J_PASSWORD to 8 characters or more}
      NEO4J_server_bolt_advertised__address: 127.0.0.1:${NEO4J_BOLT_PORT:-7687}
      NEO4J_server_memory_heap_max__size: ${NEO4J_HEAP:-2g}
      NEO4J_server_memory_pagecache_size: ${NEO4J_HEAP:-2g}
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_dbms_security_allow__csv__import__from__file__urls: "false"
    volumes:
      - data:/data
volumes:
  data:
