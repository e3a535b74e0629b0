FROM python:3.14-slim

# A Hugging Face Space runs its container as user 1000.
RUN useradd --create-home --uid 1000 app
USER app
ENV PATH=/home/app/.local/bin:$PATH
WORKDIR /home/app/roi-viz

COPY --chown=app . .
RUN pip install --no-cache-dir --user --editable ".[proposals]"
RUN roi-viz --download resnet18

ENV STREAMLIT_SERVER_ADDRESS=0.0.0.0
EXPOSE 8501
CMD ["roi-viz"]
