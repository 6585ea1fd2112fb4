# A study as a KubeRay job. IMAGE must have d2tctl installed, with a CUDA build of torch, and
# `d2tctl-results` must be a ReadWriteMany volume claim whose file system supports locks.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: main-table
spec:
  entrypoint: d2tctl study run main_table --address auto --results /results
  shutdownAfterJobFinishes: true
  backoffLimit: 3 # Each new try goes on from the store.
  rayClusterSpec:
    rayVersion: "2.61.0"
    headGroupSpec:
      rayStartParams: { num-cpus: "0" }
      template:
        spec:
          containers:
            - name: head
              image: IMAGE
              env: &settings
                - { name: RAY_USAGE_STATS_ENABLED, value: "0" }
              resources: { limits: { cpu: 2, memory: 8Gi } }
              volumeMounts: &mounts
                - { name: results, mountPath: /results }
          volumes: &volumes
            - name: results
              persistentVolumeClaim: { claimName: d2tctl-results }
    workerGroupSpecs:
      - groupName: gpus
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: IMAGE
                env: *settings
                resources: { limits: { cpu: 4, memory: 16Gi, nvidia.com/gpu: 1 } }
                volumeMounts: *mounts
            volumes: *volumes
