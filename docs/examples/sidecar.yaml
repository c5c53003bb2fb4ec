# memtrace beside an unchanged container. Put your own program's name after pidof.
apiVersion: v1
kind: Pod
metadata:
  name: shop
spec:
  shareProcessNamespace: true
  containers:
    - name: redis
      image: redis:7
      resources:
        limits: {memory: 2Gi}
    - name: memtrace
      image: registry.example.com/memtrace  # your own: Debian 12 with the package of `make deb`
      command:
        - sh
        - -c
        - |
          until pid=$(pidof -s redis-server); do sleep 1; done
          exec memtrace collect -p "$pid" --keep 200M --listen 0.0.0.0:9464 -o sessions
      workingDir: /var/lib/memtrace
      ports:
        - {name: metrics, containerPort: 9464}
      securityContext:
        capabilities:
          add: [SYS_PTRACE]
      volumeMounts:
        - {name: sessions, mountPath: /var/lib/memtrace}
  volumes:
    - name: sessions
      emptyDir: {}
