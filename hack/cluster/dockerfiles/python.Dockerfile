# Stands in for python:VERSION-slim. stand_ins.py makes the context.
FROM scratch
ADD debian.tar /
COPY python /usr/local
ENV PATH=/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8
# Python finds its own libraries through its rpath. Debian's programs must not pick them up.
RUN rm /etc/ld.so.conf.d/libc.conf \
    && mkdir /usr/local/ssl \
    && ln -s /etc/ssl/certs/ca-certificates.crt /usr/local/ssl/cert.pem \
    && ln -s "$(basename /usr/local/bin/python3.*)" /usr/local/bin/python3 \
    && ln -s python3 /usr/local/bin/python \
    && python -m compileall -q -j 0 --invalidation-mode checked-hash /usr/local/lib/python3.* \
    && python -m ensurepip --default-pip
CMD ["python3"]
