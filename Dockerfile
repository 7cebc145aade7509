FROM node:22-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends libopenmpi-dev
WORKDIR /app
COPY . .
RUN npm ci --include=dev && node scripts/build-addon.js && node scripts/build-addon.js --mpi \
  && npm prune --omit=dev --ignore-scripts

FROM node:22-bookworm-slim
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/build build
COPY --from=build /app/proto proto
COPY --from=build /app/dist dist
# With these, a job that has workers finds that its addon is built already.
COPY --from=build /app/scripts/build-addon.js scripts/
COPY --from=build /app/core/native core/native
COPY --from=build /app/training/distributed/mpi.cc training/distributed/
# An MPIJob's launcher reaches its workers by SSH, and Dawn reaches a GPU through Vulkan's loader.
# NVIDIA's Vulkan driver does not load without EGL.
RUN apt-get update && apt-get install -y --no-install-recommends openmpi-bin openssh-server openssh-client libvulkan1 libegl1 \
  && rm -rf /var/lib/apt/lists/* /etc/ssh/ssh_host_* \
  && chmod +x /app/dist/cli/main.js && ln -s /app/dist/cli/main.js /usr/local/bin/graphkin
RUN mkdir /data && chown node /data
USER node
WORKDIR /data
EXPOSE 8080 50051
ENTRYPOINT ["node", "/app/dist/cli/main.js"]
CMD ["serve", "--host", "0.0.0.0"]
