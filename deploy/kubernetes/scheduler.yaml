apiVersion: apps/v1
kind: Deployment
metadata:
  name: sweep-scheduler
spec:
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: { app: sweep-scheduler }
  template:
    metadata:
      labels: { app: sweep-scheduler }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true, fsGroup: 1000 }
      containers:
        - name: scheduler
          image: signal-sweep:0.1.0
          args: [scheduler, --host, 0.0.0.0]
          ports: [{ containerPort: 8786 }]
          resources:
            requests: { cpu: "1", memory: 2Gi }
          volumeMounts: [{ name: tls, mountPath: /tls, readOnly: true }]
      volumes:
        - name: tls
          secret: { secretName: sweep-tls, defaultMode: 288 } # 0440
---
apiVersion: v1
kind: Service
metadata:
  name: sweep-scheduler
spec:
  selector: { app: sweep-scheduler }
  ports: [{ port: 8786 }]
