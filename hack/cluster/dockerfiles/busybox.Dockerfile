# Stands in for busybox, and is the sandbox of every Pod. It has no C library.
FROM scratch
COPY busybox /bin/busybox
RUN ["/bin/busybox", "sh", "-c", "/bin/busybox --install -s /bin && mkdir -p -m 1777 /tmp && chmod 1777 /tmp"]
ENV PATH=/bin
CMD ["sh", "-c", "trap exit TERM; sleep 2147483647 & wait"]
